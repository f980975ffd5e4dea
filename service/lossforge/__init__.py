"""Train XGBoost models on the loss a business really has, and serve them."""
